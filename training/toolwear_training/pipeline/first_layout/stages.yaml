stages:
  prepare:
    desc: Note which toolwear is installed, so that an upgrade trains again.
    cmd: sh .dvc/stage.sh prepare
    always_changed: true
    outs:
      - .toolwear/code.txt:
          cache: false

  simulate:
    foreach: ${simulated}
    do:
      desc: Write a simulated dataset.
      cmd: sh .dvc/stage.sh simulate ${key}
      deps:
        - .toolwear/code.txt
      params:
        - simulated.${key}
      outs:
        - data/${key}

  train:
    foreach: ${processes}
    do:
      desc: Compute the features that are not cached, train, and score on held-out tools.
      cmd: sh .dvc/stage.sh train ${key}
      deps:
        - .toolwear/code.txt
        - data/${key}
        - data/${key}.served
      params:
        - processes.${key}
        - preset
        - presets
        - features
        - served
        - forecaster
        - forecast_classifier
        - forecast_weight
        - candidates
        - members
        - forecasters
      outs:
        - models/${key}.zip
        - reports/${key}/report.html
      metrics:
        - reports/${key}/metrics.json
      plots:
        - reports/${key}/predictions.csv:
            template: scatter
            x: measured_um
            y: estimate_um
            title: ${key}, held-out tools

  register:
    foreach: ${processes}
    do:
      desc: Put the model into the registry, and serve it if it passes the gate.
      cmd: sh .dvc/stage.sh register ${key}
      always_changed: true
      deps:
        - models/${key}.zip
