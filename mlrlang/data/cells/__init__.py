"""This package turns the cells of a file or a DataFrame into typed columns.

A column takes the same five steps whether its table is held in memory or read in blocks:

1. **Arrive.** A reader hands over a block of cells in one of the forms in `raw`. `from_arrow` and
   `from_python` make those forms from other libraries' arrays.
2. **Count.** `examine` counts how many of the block's cells are numbers, dates, logicals or missing. It reads
   them with `numbers` and `dates`, which recognise the ways of writing them that `notation` lists. The
   `CellCounts` of all the blocks are added up.
3. **Agree.** From all the columns' counts, `conventions` settles the table's decimal mark and order of dates.
4. **Decide.** The column's `profile` gives the kind that its counts suggest. `decide` confirms or changes it,
   looking at the distinct strings where counts are not enough (`doubtful`, `mixed` and `spellings`).
5. **Convert.** The decision holds a `ColumnParser`, which converts every block in the same way.

`data.assemble` drives the steps. Beside the counts go the numbers' `traits` (how they are written) and
`extremes` (codes such as -99), and the distinct strings, which `levels` gathers. `patterns` speeds step 2.

A column is "mixed" when most of its cells, but not all, are numbers or dates. Using one is an error that
names a stray cell, so that a slip never turns measurements into a factor.
"""
