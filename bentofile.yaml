# The gateway with the three services that it composes. `python deploy/bento.py WORKSPACE` adds the models.
service: deploy.bento:Gateway
name: toolwear
include: [/toolwear/, /services/, /deploy/bento.py]
python:
  requirements_txt: deploy/serving-requirements.txt
  lock_packages: false
docker:
  python_version: "3.12"
  system_packages: [libgomp1]
envs:
  # For the container, whose loopback nobody can reach. Without keys the gateway still answers no other machine.
  - {name: BENTOML_HOST, value: 0.0.0.0}
  - {name: BENTOML_DO_NOT_TRACK, value: "True"}
  - {name: OMP_NUM_THREADS, value: "1"}
  - {name: OPENBLAS_NUM_THREADS, value: "1"}
