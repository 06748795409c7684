"""Issues local mode's tokens. A token is its subject, signed with the key of the process that started its holder."""

import hmac


def issue(key: str, subject: str) -> str:
    return f"{subject}.{hmac.new(key.encode(), subject.encode(), 'sha256').hexdigest()}"
