"""This package searches among whole terms, on the cross-products of the rows or a triangular factor of them.

Read `problem` and `rule` first, and then `stepwise`, which moves one `submodel` by the orthogonal updates of
`qr_update`. That route serves every search. The others ask the same `SearchRule` which moves to make, and
must agree with it. Each is for one slow job:

| job | modules |
|---|---|
| a wide search, and the same search in many folds or samples | `batched`, by `sweep` and `lockstep` |
| forward searches in many samples of a wide design | `bootstrap`, by `sweep` and `lockstep` |
| searches by Wald tests under robust errors or fixed effects | `wald` |
| p-values that allow for the search | `selective`, by `perturbed`, `truncated`, `lockstep` and `backward` |
| the best of all subsets | `best`, which poses the problem to `stats.subsets` |
| the rows of each fold, and the scoring of held-out rows | `folds` and `predictor` |

A *move* is one term's entry (`adds`) or removal, and its *squares* are the change in SSE. `k` is a model's
rank. From `CrossProducts` come the *shift*, which is the means taken off the columns, and the *absorbed*
factor, whose many *outer* columns are kept apart from the *inner* ones. *Noise* is defined in `aliasing`.
"""
