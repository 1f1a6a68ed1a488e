"""Every number that shares out work or memory, or that chooses between methods: its name, default and meaning.

A query carries one `Parameters` in its settings, and native code reads the same value. Tests and benchmarks pass their
own with the private option `parameters=`. Times are counted work (see `budget.py`), unless they are on the clock.
"""

from __future__ import annotations

from typing import NamedTuple


class Parameters(NamedTuple):
    # Overrides of the engine's own choices, which send small models by every route.
    simplify: bool | None = None  # None: where it pays
    search: bool = True  # whether branch and bound and the counter may answer
    deferred: tuple[str, ...] = ()  # the classes of solvers that get no turn while any other wants one
    skip_slices: bool = False  # test every slice for being ruled out, however cheap it is to run
    reslice: bool = False  # take slices that were chosen again with another order
    logarithms: bool = False  # do not try the linear domain first

    # Limits where the user gives no time limit.
    time_limit: float = 3600.0  # a longer forecast is refused
    search_seconds: float = 60.0  # on the clock: a search has no forecast, so it gives up far sooner
    estimate_seconds: float = 10.0  # on the clock

    # The scheduler. A solver's share is its work against that of an exact search.
    longest_turn: float = 0.1  # between two looks at the deadline, the terminal and Ctrl-C
    shortest_turn: float = 2e-4
    turn_growth: float = 0.1  # a turn is also at least this fraction of what the solver has spent
    early_bounds_share: float = 0.02  # of all solvers that only give bounds, in an exact query
    late_bounds_share: float = 0.25  # the same in the second half of its time, when it is likely to be stopped
    search_memory: float = 3.0  # a search's part of the memory, against that of mini-buckets
    helper_memory: float = 0.25  # and that of each solver for the lower bound of a sum

    # Elimination against search.
    any_findings: float = 100e-6  # the longest run of a plan that serves all findings, in place of one for each set
    any_findings_tables: int = 256  # with more, no such plan is sought
    direct_sum: float = 0.02  # a plan that is no longer than this runs at once, without the scheduler
    direct_maximum: float = 0.005  # the same for best assignments, which a search's first bound often settles
    narrow_maximum: float = 0.005  # if the quickest order is longer than this, that search begins before any planning
    narrow_formula: float = 2e-4  # the same for a formula, which the counter often settles in less time than planning
    sparse_formula: float = 1.2  # with more tables for each variable than this, a long formula is taken to be wide
    polishing_share: float = 0.3  # for simplifying and ordering the problem after that
    projected_polishing_share: float = 0.1  # the same under a projection, whose orders are seldom narrow
    elimination_share: float = 3.0  # so a search first gets a third of the time that elimination would take
    quick_elimination_share: float = 7.0  # elimination's share where its run is short
    quick_sum: float = 0.5  # the longest run of a sum that counts as short
    quick_maximum: float = 0.15  # the same for a maximum
    forecast_margin: float = 1.3  # elimination ends a search only if this many times its forecast is left
    last_call: float = 0.1  # of the time limit: a run that would need most of it is planned after this much search
    most_order_gain: float = 1e5  # how many times quicker than a first order a better one may be
    reordering_share: float = 0.7  # it halves after each round that gains little
    first_reordering: float = 0.04  # of elimination's forecast, and at most `longest_turn`
    narrowing_share: float = 0.5  # for simplifying the problem to the states that a search has left
    worth_narrowing: float = 0.03  # the fraction of the states that must have died for that

    # Planning: orders.
    order_share: float = 0.35  # of the run that a search for an order is to shorten
    least_reordered: float = 0.008  # a shorter run is not worth such a search
    usual_order_search: float = 4.0  # orders seldom improve after this
    long_order_share: float = 0.01  # so a longer search may take only this much of the run,
    longest_order_search: float = 30.0  # and never more than this
    doubtful_order_search: float = 2.5  # for a run that seems to be beyond the time limit
    repeated_calls: float = 1000  # a prepared query is planned as if it ran this many times,
    repeated_seconds: float = 1.0  # or for this long in all

    # Planning: regrouping the steps of one order, and choosing its slices.
    compiling: float = 6.0  # for both together
    long_compiling_share: float = 1 / 600  # of the time limit, if that is more
    fusing_share: float = 0.25  # of that work, for regrouping before any slice is chosen
    annealing_share: float = 0.15  # of the run that annealing the steps is to shorten
    least_annealed: float = 0.01  # a shorter run gets no annealing
    longest_annealing_round: float = 0.3  # after a round this long, later ones try other seeds and not more sweeps
    first_slicing_share: float = 0.5  # of the work for slices, for the first cutset; the rest is for choosing again
    least_resliced: float = 0.3  # slices are chosen again if they take longer than this,
    tolerated_slowness: float = 2.0  # and this many times as long as the unsliced program would
    reslicing_share: float = 0.2  # of their time
    reslicing_order_share: float = 0.25  # of the work for one more choice, for its order

    # Planning: which steps go to a GPU, and in which form.
    least_device_step: float = 4e-6  # a step that one core runs faster is not worth a launch
    least_device_total: float = 100e-6  # and all such steps together must be worth the copies; 0 forces a GPU
    least_near_step: float = 0.1e-6  # but such a step goes along if it is near a large one,
    longest_bridge: int = 6  # which is within this many steps. So many tiny ones go along to save a trip to the CPU.
    device_overlap: float = 40e-6  # after this much work on small steps, the CPU starts the GPU on what is ready
    wanted_results: float = 1 << 19  # a step with fewer results leaves the card idle, and so is made in two
    most_thread_terms: float = 32  # if each result merges more terms than this
    most_early_results: float = 1 << 22  # a step with more results waits for the large ones before it, to save memory
    matrix_gain: float = 1.2  # a sum of products is copied into matrices if that is this many times quicker

    # Branch and bound, with the local search that finds its incumbents (native/search/).
    search_step: float = 1e-3  # between two choices among the root, the tree and local search
    single_thread_steps: float = 10  # one thread takes these first, so that easy problems always get the same answer
    root_share: float = 0.3  # of all its work, for tightening the root's bound
    paying_root_share: float = 0.5  # the same while that closes much of the gap
    groups_from: float = 200  # it looks for groups of exclusive states after the work of so many sweeps
    groups_gain: float = 0.1  # the part of the gap that those must close, to be worth larger nodes
    dive_share: float = 0.08  # of the tree's work so far, for one depth-first dive
    local_search_share: float = 0.2  # local-search work divided by tree work
    stalled_local_share: float = 4.0  # the same once the tree shows no sign of ending,
    stalled_from: float = 0.3  # which is judged after this much work
    summed_entries: float = 1 << 25  # a node gives up a sum that needs more, since nothing could cut that short
    nodes_eliminate: bool = True  # whether a node eliminates its narrow parts
    open_memory: float = 0.5  # of what its copies of the model leave, for open branches; the allocator needs the rest

    # The companions: other searches, which take turns on the first thread of branch and bound.
    most_doublings: float = 6  # a proof that seems more doublings of work away than this counts as this many
    own_promise: float = 2  # branch and bound's promise counts this many times on one thread, since it has local search
    and_or_entries: float = 1 << 24  # in the largest mini-buckets of AND/OR search
    companions_from: float = 5  # steps of branch and bound before any companion; they settle most easy problems
    setup_share: float = 0.25  # the most work for setting up a companion, divided by branch and bound's so far

    # The counter (native/counting/).
    counter_first_round: float = 0.028  # of search, and of each pass of preprocessing; later rounds double
    decomposition_share: float = 0.7  # of a round, for improving the tree decomposition that guides it
    cache_memory: float = 0.5  # for the values of components
    component_memory: float = 0.3  # for the tables of components that are eliminated
    learned_memory: float = 0.1  # for learned clauses
    counter_thread_memory: float = 0.1  # for each thread's copy of the clauses
    zero_derivatives: float = 2.0  # for the sums that derivatives by entries of zero need, where those are optional
    eager_counter: bool = False  # take any sum, and use threads and elimination however small it is

    # The specialists beside it: a decision diagram, and forward checking. A weight multiplies a share.
    specialist_share: float = 0.5
    specialist_memory: float = 1.5  # the part of each, as `search_memory` is the counter's
    specialists_from: float = 0.003  # they begin after the counter has had its share of this
    specialist_patience: float = 0.03  # beyond this much work without promise, the weight falls as the work grows,
    least_specialist_weight: float = 0.2  # down to this
    most_specialist_weight: float = 16.0  # for a diagram that is built, or a tree that is well under way
    fault_tree_weight: float = 4.0  # for the diagram of a formula that resembles a fault tree
    progress_weight: float = 100.0  # for forward checking, times the fraction of its tree that is done

    # Bounds.
    first_mini_bucket: float = 64  # entries
    mini_bucket_growth: float = 8  # from one i-bound to the next
    longest_bound: float = 1 / 3  # of the time that is left, for one run of mini-buckets or one exact part
    least_expansions: float = 24  # conditioning uses mini-buckets small enough for this many bounds in that time
    cutset_bound_share: float = 0.3  # for lower bounds on a sum, with a cutset fixed at the largest term
    largest_term_share: float = 0.1  # for finding that term; the share is 1 until a first term is known
    spare_bounds_share: float = 0.2  # of each solver that bounds a marginal MAP beside branch and bound
    climbing_sums: float = 10  # one run that seeks a better marginal MAP may take as long as this many sums
    first_partial_sum: float = 1 << 16  # the entries of a bucket, in the first run that maximises the wider sums
    least_climbing_share: float = 0.1  # its share falls to this while it finds nothing
    first_interval: float = 0.25  # on the clock: how far the first interval may overrun the time limit
    setup_passes: float = 4  # preparing it takes this many times as long as simplifying alone

    # Maxima over the parents of noisy-MAX tables.
    narrow_noisy_max: float = 1 << 8  # with more combinations of maximised parents, the search keeps a table whole
    widest_plain_noisy_max: float = 1 << 20  # with more than these, it also begins before an order is sought
    rounded_order_gain: float = 10  # planning may shorten a run with rounded sums this many times
    spare_assignments: int = 64  # rounded sums first list this many more assignments than are wanted
    list_growth: int = 4  # each later list has this many times as many spare ones
    tabulated_noisy_or: float = 64  # a node of the search writes out a noisy-OR that has this many entries left

    # Influence diagrams.
    first_policy_limit: float = 0.05  # each method first tries the programs that are no longer than this,
    policy_limit_growth: float = 4.0  # and then those this many times as long
    policy_order_gain: float = 30.0  # a better order may make such a program this many times quicker than forecast
    free_relaxation: float = 3e-4  # a search takes a tighter information relaxation if its run is this short,
    relaxation_slowdown: float = 4.0  # or at most this many times as long as the cheapest
    forecast_policies: float = 1.0  # what `plan` may spend on finding a diagram's policies

    # Markov processes.
    most_histories: float = 1 << 20  # where a policy would have more entries, hidden states are tracked by beliefs
    step_entries: float = 1 << 26  # in the arrays of all different steps
    vectors_from: float = 2e-3  # alpha vectors and bounds begin after the beliefs have had their share of this
    longest_belief_step: float = 2.0  # nothing could cut a longer one short

    # Estimates. A sampler that has a deadline times itself, so as to end with it.
    exact_estimate_share: float = 0.9  # of the time, for elimination if it is forecast to fit
    least_exact_estimate: float = 0.05  # a run this short is made however few samples are asked for
    estimate_order_gain: float = 10.0  # as `most_order_gain`, where the sampler is waiting
    estimate_search_share: float = 0.15  # of the time, for the counter before the sampler
    enumeration_share: float = 0.3  # of the time, for stochastic enumeration of a formula before the other samplers
    shortest_stage: float = 0.25  # a shorter stage of sampling would be all preparation
    stage_growth: float = 8.0
    proposal_orders_share: float = 0.15  # of a stage, for comparing orders
    proposal_share: float = 0.3  # of a stage, for the mini-buckets of its proposal
    anchor_share: float = 0.03  # of a stage, for finding good assignments
    proposal_memory: float = 0.8  # the rest is for the particles, or for forward sampling
    result_memory: float = 0.1  # of the particles' memory, for the results of runs

    # Threads and clusters.
    thread_task: float = 4e-3  # of cases at a time, so that handing them out costs little and Ctrl-C is heard soon
    least_merged_row: float = 10e-6  # finding equal cases pays where a row takes longer than this
    cluster_task: float = 1.0  # long against Dask's cost for a task, but short enough to balance the load
    shortest_remote_slice: float = 0.25
    home_search: float = 1.0  # branch and bound stays in this process for so long first
    dividing_task: float = 0.05  # a subproblem's search while workers would idle,
    solving_task: float = 2.0  # and while they all have work

    # How much is held at a time.
    part_cells: int = 400_000  # of a text file of cases; a part of a Parquet file has twice as many
    stretch_rows: int = 1 << 17  # steps of a dynamic network
    merged_rows: int = 1 << 16  # equal cases are found among so many
    spooled_bytes: int = 8 << 20  # of cases that wait for another pass; the rest go to a temporary file
    filtered_entries: int = 1 << 19  # in the messages of a stretch of steps, which filtering keeps in the cache
    side_by_side_entries: int = 1 << 15  # in the messages of a stretch, for its two passes to get a thread each
    least_pooled_seconds: float = 0.005  # if a stretch's counts take longer row by row, try one sum over all rows
    smoothed_entries: int = 1 << 21  # of messages that smoothing holds; it computes the others a second time
    sample_bytes: int = 1 << 26  # in a batch of draws, so that a seed gives the same on a machine with more memory

    # Queries made of other queries.
    withdraw_at_once: bool | None = None  # whether one pass gives the effects of all findings; None: if it is quicker
    least_counted_rows: int = 200  # in EM, fewer complete cases are not worth a plan of their own
    hidden_spread: float = 0.5  # of the logarithm of the random factors by which EM tells hidden states apart
    countable_bits: float = 900  # a policy's rows are reached by a sum if its count fits, and otherwise by a maximum
    watched_call: float = 0.1  # a longer call of a prepared query may be watched, searched or planned again
    naming_seconds: float = 0.5  # on the clock: what an error may spend on naming the findings that clash,
    naming_probe: float = 0.05  # and the longest run for one set of them
    evidence_sum_seconds: float = 2.0  # on the clock: how long explanations wait for a hopeless P(evidence)


DEFAULTS = Parameters()
