# Disease mapping, with the priors of De Iorio, Favaro, Guglielmi and Ye (2023), on a simulated map.
#   bnpts fit --config configs/disease.yaml --out runs/disease
# For your own files, add: data=cases.csv model.effects.0.graph=neighbours.csv

data: examples.disease_map()
unit: area
time: year
seed: 1

model:
  weights: LatentSticks(AR1(), BetaPIT())
  kernel:
    class: PoissonKernel
    response: cases
    exposure: population
    # The published variance is 10. Leave this out for a base scaled to the data, which mixes faster.
    base: Normal(0, 3.16228)
  effects:
    - class: LerouxCAR
      graph: examples.disease_neighbours()
      tau2: Uniform(0, 10)
      rho: Grid(0, 0.95, 20)  # 0, 0.05, ..., 0.95
