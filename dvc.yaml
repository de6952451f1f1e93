# DVC runs these in the order in which they are written. `train_all` and `report_all` do the work of every process in
# one Prefect flow each, since starting a flow takes longer than training a small process. `train@P` and `register@P`
# then only record it. Named as a target, they do that work themselves, for P alone.
stages:
  lock:
    desc: Wait until no other run uses the workspace, and hold it until DVC ends.
    cmd: exec sh .dvc/stage.sh lock
    always_changed: true
    outs:
      - .toolwear/turn: {cache: false, persist: true}

  prepare:
    desc: Hash the installed toolwear and what each process is trained by, and bring the registry in step with models/.
    cmd: exec sh .dvc/stage.sh prepare
    always_changed: true
    deps:
      - .toolwear/turn
    outs:
      - .toolwear/code.txt: {cache: false}
      - .toolwear/recipes: {cache: false}

  simulate:
    foreach: ${simulated}
    do:
      desc: Write a simulated dataset.
      cmd: exec sh .dvc/stage.sh simulate ${key}
      deps:
        - .toolwear/code.txt
      params:
        - simulated.${key}
      outs:
        - data/${key}

  train_all:
    desc: Train each process that needs it, and serve its model if it passes the gate.
    cmd: exec sh .dvc/stage.sh train_all
    deps:
      - .toolwear/code.txt
      - params.yaml
      - data

  report_all:
    desc: Score the candidates, and write the reports. The models serve already.
    cmd: exec sh .dvc/stage.sh report_all
    deps:
      - .toolwear/code.txt
      - params.yaml
      - data

  train:
    foreach: ${processes}
    do:
      desc: The model of one process.
      cmd: exec sh .dvc/stage.sh train ${key}
      deps:
        - .toolwear/recipes/${key}
        - data/${key}
      outs:
        - models/${key}.zip: {persist: true}

  register:
    foreach: ${processes}
    do:
      desc: The gate's verdict, the rules of process.yaml in force, and then the candidates and the reports.
      cmd: exec sh .dvc/stage.sh register ${key}
      deps:
        - models/${key}.zip
        - data/${key}
      outs:
        - models/${key}.serving.zip: {persist: true}
        - reports/${key}/report.html: {persist: true}
        - reports/${key}/metrics.json: {persist: true}
        - reports/${key}/predictions.csv: {persist: true}
      metrics:
        - reports/${key}/summary.json: {persist: true}
      plots:
        - reports/${key}/held_out.svg: {persist: true}
