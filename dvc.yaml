stages:
  prepare:
    desc: Make the folders that an export has yet to fill, since DVC needs every dependency to exist.
    cmd: exec sh .dvc/stage.sh prepare
    params: [processes]
    outs:
      - .toolwear/stages/prepared: {cache: false, persist: true}
      # An experiment writes into this file. So the next `dvc repro` registers what the experiment left out.
      - .toolwear/stages/experiment: {cache: false, persist: true}

  simulate:
    foreach: ${simulated}
    do:
      desc: Write a simulated dataset.
      cmd: exec sh .dvc/stage.sh simulate ${key}
      params:
        - simulated.${key}
      outs:
        - data/${key}

  train:
    foreach: ${processes}
    do:
      desc: Train the model of one process, and score it on held-out tools.
      cmd: exec sh .dvc/stage.sh fit ${key}
      deps:
        - .toolwear/stages/prepared
        - data/${key}
        - data/${key}.served
      params:
        - processes.${key}
        - preset
        - features
        - served
        - forecaster
        - forecast_classifier
        - forecast_weight
        - explained
        - members
        - forecasters
        - presets
      outs:
        - models/${key}.zip

  register:
    foreach: ${processes}
    do:
      desc: Apply process.yaml, and serve the model if it passes the gate. An experiment changes neither.
      cmd: exec sh .dvc/stage.sh gate ${key}
      deps:
        - .toolwear/stages/experiment
        - models/${key}.zip
        - data/${key}
      outs:
        - models/${key}.json: {cache: false, persist: true}
        - models/${key}.serving.zip: {persist: true}
        # Git doesn't carry this file. So the stage runs again in a clone, and after the checkout of another commit.
        - .toolwear/stages/${key}.registered: {cache: false, persist: true}

  counted:
    desc: Train every counted process that has no folder, and serve each model that passes the gate.
    cmd: exec sh .dvc/stage.sh counted
    deps:
      - .toolwear/stages/experiment
      - data/counted.edges
    outs:
      - reports/counted.csv: {persist: true}

  report:
    foreach: ${processes}
    do:
      desc: Score the candidates, and write the reports.
      cmd: exec sh .dvc/stage.sh report ${key}
      deps:
        - models/${key}.zip
        - models/${key}.json
        - data/${key}
        - data/${key}.served
      params:
        - processes.${key}
        - candidates
      outs:
        - reports/${key}/report.html
        - reports/${key}/metrics.json
        - reports/${key}/predictions.csv
      metrics:
        - reports/${key}/summary.json
      plots:
        - reports/${key}/held_out.svg
