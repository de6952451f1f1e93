# A process's own entry overrides any key below `processes`.
processes:
  demo-milling: {}
  demo-turning: {}

# Feature sets that the `features` stage computes. Serving computes only those that the model uses.
features: [statistics, bands, teeth, window_400, cwt, scattering]

# The members of the served model. Naming one alone pins it: it gets all the weight.
served: [age_only, linear, kernel, trees, rnn, forest_statistics]
# The next pass: this forecaster's window goes to this member.
forecaster: at_once
forecast_classifier: forest_window_400

# Scored for the report.
candidates: []

members:
  age_only: {method: age_only}
  linear: {method: linear}
  kernel: {method: kernel}
  trees: {method: trees}
  rnn: {method: recurrent}
  forest_statistics: {method: classifier, algorithm: forest, features: statistics}
  forest_window_400: {method: classifier, algorithm: forest, features: window_400}

forecasters:
  at_once: {network: at_once, window: 400}
