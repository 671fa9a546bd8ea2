# For `--software-deployment-method conda`. The library itself is taken from Snakemake's
# environment, and compilers from the machine, as they are what is being measured.
channels: [conda-forge]
dependencies:
  - python>=3.11
  - filelock
  - jinja2
  - numpy
  - pandas>=3
  - plotly
  - pulp<4
  - pyarrow
  - pydantic>=2.7,<3
  - pyelftools
  - pyyaml
  - scikit-learn
  - scipy
  - simpleeval
  - skops
  - threadpoolctl
  - tqdm
  - typing-extensions
