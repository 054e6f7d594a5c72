# The manual as a site. `make docs` builds it. It loads nothing from other hosts.
site_name: ortcy
site_description: Fast, exact serving of boosters and scikit-learn pipelines
site_dir: build/site
strict: true
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer, navigation.sections, search.highlight]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
extra_css: [style.css]
extra:
  generator: false

markdown_extensions:
  - admonition
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true

hooks: [build_support/site_hooks.py]
plugins:
  - search:
      # Dots and underscores split words, so that `predict_proba` and `proba` both find the method.
      separator: '[\s\-_.,:=()\[\]"`/]+'
  - mkdocstrings:
      handlers:
        python:
          options:
            extensions: [build_support/site_docstrings.py]
            docstring_section_style: list
            docstring_options:
              ignore_init_summary: true
              returns_multiple_items: false
              returns_named_value: false
              warn_missing_types: false
            filters: ["!^_"]
            inherited_members: true
            line_length: 100
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_root_heading: true
            show_source: false

nav:
  - Home: index.md
  - Tasks:
      - tasks/speed-up-a-pipeline.md
      - tasks/replace-inferencesession.md
      - tasks/serve-a-model.md
      - tasks/score-a-file.md
      - tasks/explain-a-decision.md
      - tasks/call-from-cython.md
  - Trained models:
      - guide/predictor.md
      - guide/boosters.md
      - guide/scikit-learn.md
      - guide/tracing.md
      - guide/explanations.md
      - guide/files.md
      - guide/serving.md
  - ONNX models:
      - guide/session.md
      - guide/trees.md
      - guide/pipelines.md
      - guide/text.md
      - guide/networks.md
      - guide/cli.md
      - guide/cython.md
      - guide/onnxruntime.md
      - guide/onnx-extended.md
  - Operators:
      - operators/python.md
      - operators/cython.md
      - operators/cpp.md
      - Bundled operators: operators/bundled.md
      - operators/cuda.md
  - Reference:
      - reference/models.md
      - reference/session.md
      - reference/errors.md
      - reference/integrations.md
      - reference/operators.md
      - reference/kernels.md
      - reference/runtime.md
      - reference/commands.md
  - About:
      - performance.md
      - platforms.md
      - limits.md
      - changelog.md
  - For contributors:
      - contributing/architecture.md
      - contributing/tree-engine.md
      - contributing/formats.md
      - contributing/checks.md
