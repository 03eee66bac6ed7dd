# Dose escalation (De Iorio, Favaro, Guglielmi and Ye, 2023), on a simulation of that study's design.
#   bnpts fit --config configs/dose.yaml --out runs/dose

data: examples.dose_escalation()
unit: patient
time: day
seed: 1

model:
  weights: LatentSticks(AR1(), BetaPIT())
  kernel:
    class: NormalKernel
    response: log_count  # of white cells
  effects:
    - class: Regression
      formula: ctx + gm_csf
      by_time: true  # each day has its own effect of the two doses
