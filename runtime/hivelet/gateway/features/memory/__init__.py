"""Stores and searches facts and episodes, and keeps working memory."""
