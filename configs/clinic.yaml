# Patients in real time, on a simulated glaucoma clinic.
#   bnpts fit --config configs/clinic.yaml --out runs/clinic
#   bnpts predict runs/clinic --response md --change -3 --span 5

data: examples.clinic()
unit: eye
time: date
seed: 1

model:
  class: recipes.trajectories
  responses: [md, psd]
  baseline: age + sex
  within: patient
