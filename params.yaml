# A process's own entry overrides any key below `processes`.
processes:
  demo-milling: {}
  demo-turning: {}

# Processes whose dataset is simulated, with the simulator's options.
simulated:
  demo-milling: {seed: 0, samples: 12000}
  demo-turning: {seed: 0}

# One of `presets`, laid over `members` and `forecasters`. docs/methods.md explains every key from here on.
preset: null

# Feature sets to compute. A set that a member names is added by itself. Serving computes only what the model uses.
features: [statistics, bands, teeth]

# The members of the served model. Naming one alone pins it: it gets all the weight.
served: [median, age_only, power_law, trees_by_age, mixed, kernel, kernel_free, inverse_2, trees, gru]
# The next pass: this forecaster's window goes to this member, which trains on real windows of the same length.
forecaster: at_once
forecast_classifier: forest_window
# Their share in the next pass's increment, from 0 to 1. With null it is learned.
forecast_weight: null

# Registered beside the served model, each with its held-out score. Only `?explain=true` and the tool's page run them.
explained:
  rnn: gru
  classifiers: [forest, svm, xgboost]
  forecaster: cnn
  forecast_classifier: svm_window

# Members and forecasters that are scored for the report, each on its own. Those under `explained` are scored in
# training. Each further network adds some seconds, and is scored if you name it: rnn_published, ann, cnn and so on.
candidates:
  [trees_by_age, linear, mixed, kernel, kernel_free, kernel_cwt, kernel_scattering, trees, inverse_2,
   forest_statistics, svm_statistics, xgboost_statistics, forest_cwt, svm_cwt, xgboost_cwt,
   forest_scattering, svm_scattering, xgboost_scattering, forest_window, at_once]

# `odds` is a member's weight before its held-out error is known, against 1 for one that names none.
members:
  median: {method: median, odds: 0.2}
  age_only: {method: age_only, odds: 0.4}
  power_law: {method: power_law, odds: 0.4}
  trees_by_age: {method: trees, sensors: false, odds: 0.4}
  linear: {method: linear}
  mixed: {method: mixed, odds: 0.5}
  kernel: {method: kernel}
  kernel_free: {method: kernel, curve: false}
  # Under `served`, these two stay only where they beat every other member, since their features make each pass slower.
  kernel_cwt: {method: kernel, also_reads: cwt}
  kernel_scattering: {method: kernel, also_reads: scattering}
  trees: {method: trees}
  inverse_2: {method: inverse, followed: 2, odds: 2}
  inverse_3: {method: inverse, followed: 3}
  inverse_6: {method: inverse, followed: 6}
  inverse_12: {method: inverse, followed: 12}
  rnn: {method: recurrent}
  gru: {method: recurrent, cell: gru, odds: 0.5}
  lstm: {method: recurrent, cell: lstm}
  rnn_published: {method: recurrent_published, cycles: 5000, most_passes: 64}
  # These four read the life curve, and each feature's rise since the edge was new. Those below are the papers' forms.
  forest: {method: classifier, algorithm: forest, features: [prior, rise, cwt_rise, scattering_rise], settings: false,
           trend: true, balanced: true, bootstrap: true, leaf_rows: 8, split_share: 1}
  svm: {method: classifier, algorithm: svm, features: [prior, rise, cwt_rise, scattering_rise], settings: false,
        trend: true, balanced: true, C: 0.1}
  xgboost: {method: classifier, algorithm: xgboost, features: [prior, rise, cwt_rise, scattering_rise], settings: false,
            trend: true, balanced: true, max_depth: 1}
  svm_window: {method: classifier, algorithm: svm, features: [prior, window_400_rise], settings: false,
               trend: true, balanced: true, C: 0.1}
  forest_statistics: {method: classifier, algorithm: forest, features: [statistics, teeth]}
  svm_statistics: {method: classifier, algorithm: svm, features: [statistics, teeth]}
  xgboost_statistics: {method: classifier, algorithm: xgboost, features: [statistics, teeth]}
  forest_cwt: {method: classifier, algorithm: forest, features: cwt}
  svm_cwt: {method: classifier, algorithm: svm, features: cwt}
  xgboost_cwt: {method: classifier, algorithm: xgboost, features: cwt}
  forest_scattering: {method: classifier, algorithm: forest, features: scattering}
  svm_scattering: {method: classifier, algorithm: svm, features: scattering}
  xgboost_scattering: {method: classifier, algorithm: xgboost, features: scattering}
  forest_window: {method: classifier, algorithm: forest, features: window_400, trees: 10, folds: 1}

forecasters:
  at_once: {network: at_once, window: 400}
  ann: {network: ann, window: 400, units: [32, 16], rate: 0.001, windows: 2560, epochs: 4}
  cnn: {network: cnn, window: 400, units: [4, 16, 16], rate: 0.001, windows: 2560, epochs: 2}
  gru_forecast: {network: gru, window: 100, units: [8], rate: 0.01, windows: 2560, epochs: 2}
  lstm_forecast: {network: lstm, window: 100, units: [8], rate: 0.01, windows: 2560, epochs: 2}

presets:
  # The papers' sizes and settings.
  published:
    members:
      rnn_published: {cycles: 50000, most_passes: 1024}
      forest_statistics: {trees: 2000}
      xgboost_statistics: {trees: 6000}
      forest_cwt: {trees: 2000, features: cwt_whole, settings: false}
      svm_cwt: {features: cwt_whole, settings: false}
      xgboost_cwt: {trees: 6000, features: cwt_whole, settings: false}
      forest_scattering: {trees: 2000, features: scattering_whole, settings: false}
      svm_scattering: {features: scattering_whole, settings: false}
      xgboost_scattering: {trees: 6000, features: scattering_whole, settings: false}
      forest_window: {trees: 2000, folds: 3}
    forecasters:
      ann: {units: [128, 16], rate: 0.0001, windows: 2560, epochs: 100}
      cnn: {units: [256, 480, 448], rate: 0.00001, windows: 640, epochs: 100}
  # Grid search over five folds of whole tools, and KerasTuner.
  searched:
    members:
      forest_statistics: &forest {folds: 5, search: {trees: [30, 200], bootstrap: [false, true], max_depth: [4, null]}}
      forest_cwt: *forest
      forest_scattering: *forest
      svm_statistics: &svm {folds: 5, search: {C: [0.01, 0.1, 1, 10]}}
      svm_cwt: *svm
      svm_scattering: *svm
      xgboost_statistics: &xgboost {folds: 5, search: {trees: [20, 200], max_depth: [2, 6]}}
      xgboost_cwt: *xgboost
      xgboost_scattering: *xgboost
    forecasters:
      ann: {search: {trials: 10, epochs: 5}, epochs: 20}
      cnn: {search: {trials: 6, epochs: 2, units: [8, 32, 128]}, epochs: 10}
