"""Multilingual HMMs, after Niesler and Willett, "Language identification and multilingual speech
recognition using discriminatively trained acoustic models" (2006)."""
