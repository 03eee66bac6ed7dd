# Patients' progression: the logit stick-breaking VARx of Beraha, Guglielmi and Quintana, on a
# simulated glaucoma clinic.
#   bnpts fit --config configs/glaucoma.yaml --out runs/glaucoma
#   bnpts predict runs/glaucoma --horizon 5 --response md --change -3

data: examples.glaucoma()
unit: patient
time: visit
seed: 1

model:
  weights:
    class: LogitSticks
    formula: age + sex + diabetes  # baseline covariates, which make a cluster likely
  kernel:
    class: VARKernel
    responses: [md, rim_area, rnfl]
    base: NormalInverseWishart()  # as published. Leave it out to withstand a bad value
  effects:
    - class: Regression
      formula: iop + opp + psv + ri + age + sex + diabetes

# The paper's comparison, scored on each patient's last two visits.
sweep:
  horizon: 2
  space:
    model.weights:
      - LogitSticks("age + sex + diabetes")
      - DirichletSticks()
      - DirichletSticks(truncation=1)  # the parametric VARx
