rules:
  unpinned-uses:
    config:
      # GitHub's own actions, and the examples' stand-in for this one, go by tag.
      policies:
        "actions/*": ref-pin
        "OWNER/nomad-gate": ref-pin
        "*": hash-pin
