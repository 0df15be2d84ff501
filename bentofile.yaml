service: whyword_service.app:Whyword
include:
  - /pyproject.toml
  - /README.md
  - /models/
  - /service/
  - /training/
  - /clients/
exclude:
  - __pycache__/
python:
  # The packages lie in four source roots, so a bento runs the installed project.
  packages:
    - "whyword @ file:."
  # A lock would record the address of the builder's package index.
  lock_packages: false
envs:
  - name: BENTOML_DO_NOT_TRACK
    value: "true"
