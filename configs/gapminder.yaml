# How the distribution of life expectancy over 142 countries, and its clusters, evolve.
#   bnpts fit --config configs/gapminder.yaml --out runs/gapminder
# The keys are the arguments of `bnpts.fit` and of the modules. Those left out keep their defaults.

data: examples.gapminder()  # or a file, relative to this one
unit: country
time: year
seed: 1

model:
  weights:  # the autoregressive Dirichlet process
    class: LatentSticks
    process:
      class: AR1
      psi: Uniform(-1, 1)  # how much the weights persist; a number would fix it
    transform:
      class: BetaPIT
      alpha: Gamma(2, 2)  # the concentration: larger gives more clusters
  kernel:
    class: NormalKernel
    response: life_expectancy

# Read only by `bnpts sweep --config configs/gapminder.yaml --out runs/persistence`.
sweep:
  space:
    model.weights.process.psi: [0, 0.5, 0.9, "Uniform(-1, 1)"]
