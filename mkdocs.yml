site_name: certify
site_description: Statistically sound, signed and replayable assessments of machine-learning models
site_dir: build/site
strict: true
use_directory_urls: false  # so that the built pages also open from disk

theme:
  name: readthedocs
  highlightjs: false  # the theme would load it from another host

extra_css: [tables.css]

exclude_docs: |
  *.py
  __pycache__/

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Overview: index.md
  - Tutorials:
      - Assess, sign and verify: tutorial.md
      - Mend a model that fails: mending.md
  - Glossary: glossary.md
  - Guides by role:
      - Vendors: vendors.md
      - Certification bodies: bodies.md
      - Compliance officers: officers.md
      - Auditors under Local Law 144: local-law-144.md
  - Preparing a sample:
      - Plan a sample: planning.md
      - Use a weighted or clustered sample: samples.md
      - Assess a series in time: time.md
      - Join a second table: joining.md
  - Assessing:
      - Assess a model: assessing.md
      - Diagnose a failure: diagnosing.md
      - Resolve an inconclusive finding: assumptions.md
      - Assess a model that detects something: positive.md
      - Assess a model that predicts numbers: regression.md
      - Choose or write a scheme: schemes.md
      - Have a person answer a checklist: checklists.md
      - Judge by site, job or period: segments.md
      - Assess a text or image model: media.md
      - Assess a model at a URL: endpoints.md
      - Export documents, and run in CI: documents.md
      - Add your own measure: plugins.md
      - Use more cores or a cluster: scaling.md
      - Use a GPU: gpu.md
  - Certifying:
      - Sign and verify: certificates.md
      - Sign a report: reports.md
      - Submissions: submissions.md
      - Replay a run, or diff two: replay.md
      - Manage keys and trust: keys.md
      - Keep a registry: registry.md
      - Publish a directory: directory.md
  - Compare, monitor, audit:
      - Compare models: comparing.md
      - Monitor a deployed model: monitoring.md
      - Notice drift without labels: drift.md
      - Find errors with an audit: auditing.md
      - Certify an error rate from few labels: few-labels.md
      - Certify without a label column: judged-outcomes.md
      - Review cases in a browser: review.md
  - Language models:
      - Assess a language model: language-guide.md
      - Local models and functions: language-models.md
      - Read replies: reading-replies.md
      - Test an assistant: assistants.md
      - Chat endpoints: chat-endpoints.md
      - Logs of harnesses: harness-logs.md
      - Judge replies: judges.md
      - Keep, replay and sign replies: replies.md
  - Reference:
      - Commands: commands.md
      - Python: python.md
      - Targets: targets.md
      - Tables: tables.md
      - Table formats: table-formats.md
      - Models: models.md
      - When a model raises: exceptions.md
      - Specs: specs.md
      - Runs: runs.md
      - Size and time limits: limits.md
      - Certificate format: format.md
  - Methods:
      - Statistics: statistics.md
      - Checks on the data: data-checks.md
      - Explanations: explanations.md
      - The auditor: auditor.md
      - Where the agent looks: traits.md
      - Measured figures: measurements.md
  - Contributing:
      - Architecture: architecture.md
      - Development: development.md
