site_name: mien
strict: true
use_directory_urls: false
theme: readthedocs
validation: {omitted_files: warn, unrecognized_links: warn, anchors: warn}
nav:
  - index.md
  - Guides: [causes.md, animate.md, label.md, forecast.md, music.md, images-and-speech.md, pyro.md, papers.md]
  - Look up: [reference.md, files.md, models.md, how-series.md, how-motion.md, how-labels.md, codes.md, diagnostics.md, scaling.md, benchmarks.md]
  - Maintain: [model-file.md, architecture.md]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_options: {warn_unknown_params: false, warn_missing_types: false}
            docstring_section_style: list
            filters: ["!^_"]
            members_order: source
            show_root_heading: true
            show_source: false
