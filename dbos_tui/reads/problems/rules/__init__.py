"""The rules that judge many workflows at once. Each is a pure function of facts read beforehand."""
