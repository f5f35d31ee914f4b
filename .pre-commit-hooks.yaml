- id: envgen-lock-check
  name: envgen lock --check
  description: Fail if locks/ no longer matches the manifest. Needs no network.
  entry: envgen lock --check
  language: python
  pass_filenames: false
  # Host files and matrices can have any name, so any TOML file may matter.
  files: (\.toml$|(^|/)locks/)
