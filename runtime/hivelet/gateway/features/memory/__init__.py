"""Facts, episodes and working memory."""
