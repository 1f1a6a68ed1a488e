"""How long each kind of work takes. `benchmarks/calibrate.py` measures the main ones.

They are one core's of the machine in docs/performance.md. Every machine plans with them, so that plans repeat.
"""

from __future__ import annotations

import math
from typing import ClassVar


class CostModel:
    """Seconds, unless a name says otherwise. The model of one step is `step_seconds` in native/planning/program.hpp."""

    # Running a program
    entry: float = 0.2e-9  # of a bucket, once its steps are fused: for judging an order before there is a program
    fresh_byte: float = 0.1e-9  # of an arena that is touched for the first time
    prepared_step: float = 0.4e-6  # working out a step's loops, before a program's first run
    slice: float = 15e-6  # starting a run, and reading its value
    query: float = 30e-6  # stating a small problem, finding its plan and reading its outcome
    row_table: float = 12e-9  # the steps of one small table, in one row of a block of cases
    listed_state: float = 20e-9  # of an assignment that is decoded or drawn
    sorted_entry: float = 50e-9  # of a table of total utilities, added up and sorted for a risk profile
    whole_step: float = 80e-9  # in long integers: starting a step,
    whole_product: float = 10e-9  # each of its products,
    whole_bit: float = 0.004e-9  # and each bit of the value, in each of those
    thread_scaling: float = 0.8  # threads share the memory bus, so n of them are as fast as n to this power
    # The time of a large step with these instructions, against the model of it.
    slowness: ClassVar = {"avx512": 0.85, "avx2": 1.3, "portable": 2.6}

    # A GPU
    wave: float = 5e-6  # of steps that run side by side: learning that they may begin, and their first reads
    matrix_call: float = 100e-6
    round_trip: float = 25e-6  # starting a stretch of steps, and learning that it has ended
    copied_entry: float = 0.4e-9  # on its way to or from the GPU
    serial_term: float = 50e-9  # of a sum that one of its threads makes alone
    core_bandwidth: float = 3e10  # bytes in a second on one core, to compare with a GPU's peak figure
    core_products: float = 1e11  # likewise, products in a second
    device_bandwidth_used: float = 0.4  # the fractions of its peak figures that a large step reaches
    device_products_used: float = 0.15

    # The array executor
    array_step: float = 20e-6
    array_number: float = 3e-9  # an operation on machine numbers
    array_object: float = 2e-6  # one on Python objects, such as Fractions

    # Planning
    planned_table: float = 8e-6  # simplifying a table and ordering its variables, or planning a query with it
    simplified_entry: float = 30e-9
    rotation_visit: float = 2.6e-9  # to one variable of a scope, in trying a rotation of a tree of steps
    lowered_step: float = 1.5e-6  # from a tree into a program, with its place in the arena
    unrolled_table: float = 30e-6  # making one table of one step of a dynamic network
    mini_bucket: float = 40e-6  # writing the steps of one bucket
    mini_bucket_entry: float = 4e-9  # running one, in logarithms

    # Solvers
    turn: float = 20e-6  # the scheduler's choice of a solver, and that solver's report
    search_table: float = 2e-6  # giving a table to a native search, and finding its first bound
    clause: float = 0.3e-6  # giving a clause to the counter
    logarithmic_sum: float = 1.5e-9  # an operation of a sum in logarithms
    staged_table: float = 60e-6  # planning one table of an influence diagram
    staged_query: float = 150e-6  # stating such a problem, and reading its policies
    utility_term: float = 60e-6  # making one term, in mini-buckets for an expected utility
    utility_entry: float = 40e-9  # and each of its entries

    # Markov processes
    process_step: float = 4e-6  # of value iteration
    process_entry: float = 0.2e-9  # a product in one of NumPy's matrix products
    belief_step: float = 60e-6  # the calls that expand and merge the beliefs of a step, or that back them up
    belief_entry: float = 40e-9  # and each entry of the beliefs that follow
    sawtooth_entry: float = 3e-9  # comparing such an entry with one point
    pruning: float = 15e-6  # making a set of alpha vectors, and starting to prune it
    pruning_operation: float = 0.7e-9
    history: float = 8e-9  # of the largest policy, in elimination

    # Bounds and samplers. A sampler starts from these, and times itself wherever it may use the clock.
    swept_entry: float = 0.6e-9  # in a sweep of dual decomposition: for each entry of a table and each of its axes
    swept_axis: float = 20e-9  # and for each axis as such
    rounded_link: float = 30e-6  # making one link of a chain that rounds the sum of a noisy-OR
    proposal_entry: float = 30e-9  # of a mini-bucket, in one pass that tightens a sampler's proposal
    stage_table: float = 50e-6  # preparing one table for a stage of sampling
    particle_read: float = 1.3e-9  # a particle's read of one entry

    def steps(self, serial: float, parallel: float, threads: int, instructions: str) -> float:
        """The time of a program's steps, from the figures of `Program.cost`."""
        return serial + parallel * self.slowness[instructions] / math.pow(threads, self.thread_scaling)


COSTS = CostModel()
