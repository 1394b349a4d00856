// Each module with two `ensures` clauses keeps the first and breaks the second.
// The modules with one are their callees.

module emit_one(out A, out B)
/*@ requires true : emp @*/
/*@ ensures true : {A, !B} @*/
/*@ ensures true : {B} @*/
{ emit A; }

module empty_body(out A)
/*@ requires true : emp @*/
/*@ ensures true : {!A} @*/
/*@ ensures true : emp @*/
{ }

module yield_separates(out A, out B)
/*@ requires true : emp @*/
/*@ ensures true : {A, !B} . {B, !A} @*/
/*@ ensures true : {A, B} . {} @*/
{ emit A; yield; emit B; }

module await_input(in I, out A)
/*@ requires true : emp @*/
/*@ ensures true : {} . I? . {A} @*/
/*@ ensures true : {} . {I} . {A} @*/
{ await I; emit A; }

module await_skips_the_first_instant(in I, out A)
/*@ requires true : emp @*/
/*@ ensures true : {!A} . {!A} . {}* @*/
/*@ ensures true : I? . {A} @*/
{ await I; emit A; }

module await_twice(in I, in J, out A)
/*@ requires true : emp @*/
/*@ ensures true : {} . I? . {} . J? . {A} @*/
/*@ ensures true : {} . I? . J? . {A} @*/
{ await I; await J; emit A; }

module present_else(in I, out A, out B)
/*@ requires true : emp @*/
/*@ ensures true : {I, A, !B} + {!I, !A, B} @*/
/*@ ensures true : {A} @*/
{ present I { emit A; } else { emit B; } }

module present_pauses(in I, out A)
/*@ requires true : emp @*/
/*@ ensures true : {I, !A} . {A} + {!I, A} @*/
/*@ ensures true : {} . {A} @*/
{ present I { yield; } emit A; }

module present_sees_its_own_instant(out A, out B)
/*@ requires true : emp @*/
/*@ ensures true : {A, B} . {!B} @*/
/*@ ensures true : {B} . {B} @*/
{ emit A; present A { emit B; } yield; present A { emit B; } }

module fork_lockstep(out A, out B, out C)
/*@ requires true : emp @*/
/*@ ensures true : {A, C} . {B, !C} @*/
/*@ ensures true : {A} . {B} . {C} @*/
{ fork { emit A; yield; emit B; } par { emit C; } }

module fork_joins(out A, out B)
/*@ requires true : emp @*/
/*@ ensures true : {A} . {!B} . {B} @*/
/*@ ensures true : {} . {B} . {}* @*/
{ fork { yield; } par { yield; yield; } par { emit A; } emit B; }

module fork_broadcasts(out A, out B)
/*@ requires true : emp @*/
/*@ ensures true : {A, B} @*/
/*@ ensures true : {!B} @*/
{ fork { present A { emit B; } } par { emit A; } }

module fork_hands_over(out A, out B)
/*@ requires true : emp @*/
/*@ ensures true : {} . {A} . {B} @*/
/*@ ensures true : {} . {A, B} @*/
{ fork { await A; emit B; } par { yield; emit A; } }

module loop_shares_an_instant(out A, out B)
/*@ requires true : emp @*/
/*@ ensures true : {A, !B} . {A, B}* @*/
/*@ ensures true : ({A} . {B, !A})* . (emp + {A}) @*/
{ loop { emit A; yield; emit B; } }

module loop_alternates(out A)
/*@ requires true : emp @*/
/*@ ensures true : ({A} . {!A})* . (emp + {A}) @*/
/*@ ensures true : ({A} . {!A})* @*/
{ loop { emit A; yield; yield; } }

module loop_serves(in I, out A)
/*@ requires true : emp @*/
/*@ ensures true : {!A} . (I? . {A})* . (emp + {!I}* . {}) @*/
/*@ ensures true : {} . (I? . {A})* @*/
{ loop { await I; emit A; } }

module local_signal(out A)
/*@ requires true : emp @*/
/*@ ensures true : {A, L} @*/
/*@ ensures true : {!L} @*/
{ signal L; fork { emit L; } par { present L { emit A; } } }

module local_is_fresh_in_each_round(out A)
/*@ requires true : emp @*/
/*@ ensures true : {!A}* @*/
/*@ ensures true : {} . {A}* @*/
{ loop { signal L; present L { emit A; } yield; emit L; } }

module local_shadows(out A, out B)
/*@ requires true : emp @*/
/*@ ensures true : {!A, B} @*/
/*@ ensures true : {A} @*/
{ trap { signal A; emit A; present A { emit B; } } }

module async_resolves(out A, out S)
/*@ requires true : emp @*/
/*@ ensures true : {A, !S} . {S} @*/
/*@ ensures true : {A, S} @*/
{ async S { emit A; } }

module async_chain(out S, out T, out A)
/*@ requires true : emp @*/
/*@ ensures true : {} . {} . {S} . {A} . {T} @*/
/*@ ensures true : {}* . {A, T} @*/
{ fork { async S { yield; } } par { await S; async T { emit A; } } }

module abort_is_weak(in I, out A, out B)
/*@ requires true : emp @*/
/*@ ensures true : {A, !B} . {A, !I, !B}* . (emp + {I, A, B}) @*/
/*@ ensures true : {} . {!I}* . (emp + {I, !A}) @*/
{ abort I { loop { emit A; yield; } } emit B; }

module abort_is_delayed(in I, out A)
/*@ requires true : emp @*/
/*@ ensures true : {} . {A} . {}* @*/
/*@ ensures true : {!I} . {}* + {I} @*/
{ abort I { yield; emit A; yield; yield; } }

module abort_frees_an_await(in I, out A, out B)
/*@ requires true : emp @*/
/*@ ensures true : {} . {!I}* . {I, B} @*/
/*@ ensures true : {}* . {A} . {}* @*/
{ abort I { await A; } emit B; }

module suspend_freezes(in I, out A)
/*@ requires true : emp @*/
/*@ ensures true : {} . {I, !A}* . {!I, A} @*/
/*@ ensures true : {} . {A} @*/
{ suspend I { yield; emit A; } }

module suspend_is_delayed(in I, out A)
/*@ requires true : emp @*/
/*@ ensures true : {A} @*/
/*@ ensures true : {!I} @*/
{ suspend I { emit A; } }

module trap_exits(out A, out B, out C)
/*@ requires true : emp @*/
/*@ ensures true : {A, !B, C} @*/
/*@ ensures true : {B} @*/
{ trap { emit A; exit 0; emit B; } emit C; }

module trap_outer(out A, out B)
/*@ requires true : emp @*/
/*@ ensures true : {!A, B} @*/
/*@ ensures true : {A} @*/
{ trap { trap { exit 1; } emit A; } emit B; }

module trap_outermost_wins(out A, out B)
/*@ requires true : emp @*/
/*@ ensures true : {!A, B} @*/
/*@ ensures true : {A} @*/
{ trap { trap { fork { exit 0; } par { exit 1; } } emit A; } emit B; }

module trap_lets_siblings_finish_the_instant(out A, out B)
/*@ requires true : emp @*/
/*@ ensures true : {A} . {A, B} @*/
/*@ ensures true : {A} . {!A} @*/
{ trap { fork { yield; exit 0; } par { loop { emit A; yield; } } } emit B; }

module trap_ends_a_loop(in I, out A)
/*@ requires true : emp @*/
/*@ ensures true : {!A} . {!I, !A}* . (emp + {I, A}) @*/
/*@ ensures true : {}* . {A} @*/
{ trap { loop { yield; present I { exit 0; } } } emit A; }

module count_bounds(in Tick, out A)
/*@ requires true : emp @*/
/*@ ensures t < 5 : ({} . {A})#t @*/
/*@ ensures t < 4 : ({} . {A})#t @*/
{ abort count(5, Tick) { yield; emit A; } }

module count_adds_up(in Tick)
/*@ requires true : emp @*/
/*@ ensures t < 5 : ({}*)#t @*/
/*@ ensures t <= 4.5 : ({}*)#t @*/
{ abort count(2, Tick) { yield; } yield; abort count(3, Tick) { } }

module count_shares_an_instant(in Tick)
/*@ requires true : emp @*/
/*@ ensures t < 2 : {} . {}#t . {} @*/
/*@ ensures t < 2 : {} . {} . {}#t @*/
{ abort count(2, Tick) { yield; } abort count(9, Tick) { yield; } }

module count_nests(in Tick)
/*@ requires true : emp @*/
/*@ ensures a < 9 && b < 3 : ({} . ({} . {})#b)#a @*/
/*@ ensures a < 3 : ({}*)#a @*/
{ abort count(9, Tick) { yield; abort count(3, Tick) { yield; } } }

module count_in_parallel(in Tick)
/*@ requires true : emp @*/
/*@ ensures t < 3 : ({} . {})#t @*/
/*@ ensures t < 2 : ({} . {})#t @*/
{ fork { abort count(9, Tick) { yield; } } par { abort count(3, Tick) { yield; } } }

module count_each_round(in Tick, in I, out A)
/*@ requires true : emp @*/
/*@ ensures t < 5 : ({}#t)* @*/
/*@ ensures t < 5 : ({}*)#t @*/
{ loop { abort count(5, Tick) { await I; emit A; } yield; } }

module count_a_parameter(var d, in Tick)
/*@ requires true : emp @*/
/*@ ensures t < d : ({}*)#t @*/
/*@ ensures t < 100 : ({}*)#t @*/
{ abort count(d, Tick) { yield; } }

module count_stops_while_suspended(in Tick, in I)
/*@ requires true : emp @*/
/*@ ensures a + b < 5 : {}#a . {I}* . {!I}#b @*/
/*@ ensures t < 5 : ({}*)#t @*/
{ suspend I { abort count(5, Tick) { yield; } } }

module run_follows(out A, out B)
/*@ requires true : emp @*/
/*@ ensures true : {B, !A} . {A, B} @*/
/*@ ensures true : {} . {A} . {B} @*/
{ emit B; run pulse(A); emit B; }

module run_knows_only_the_clause(out A)
/*@ requires true : emp @*/
/*@ ensures true : {}* . {A} @*/
/*@ ensures true : {} . {A} @*/
{ run vague(A); }

module run_beside_an_emitter(out A)
/*@ requires true : emp @*/
/*@ ensures true : {A} . {A} @*/
/*@ ensures true : {!A} . {A} @*/
{ fork { run pulse(A); } par { emit A; } }

module run_in_a_loop(out A)
/*@ requires true : emp @*/
/*@ ensures true : {!A} . {A}* @*/
/*@ ensures true : {!A} . {A} @*/
{ loop { run pulse(A); } }

module run_with_a_time(in Tick, out Prep, out A)
/*@ requires true : emp @*/
/*@ ensures t < 30 : ({Prep} . {A})#t @*/
/*@ ensures t < 20 : ({}*)#t @*/
{ emit Prep; run timer(30, Tick, A); }

module run_never_returns(out A, out B)
/*@ requires true : emp @*/
/*@ ensures true : {A, !B}* @*/
/*@ ensures true : {}* . {B} @*/
{ run forever(A); emit B; }

module run_hears_its_caller(out A, out B)
/*@ requires true : emp @*/
/*@ ensures true : {A, B} @*/
/*@ ensures true : {!B} @*/
{ emit A; run listener(A, B); }

module run_aborted(in I, out A, out B)
/*@ requires true : emp @*/
/*@ ensures true : {A} . {A, !I}* . (emp + {A, I, B}) @*/
/*@ ensures true : {!B}* @*/
{ abort I { run forever(A); } emit B; }

module pulse(out S)
/*@ requires true : {}* @*/
/*@ ensures true : {!S} . {S} @*/
{ yield; emit S; }

module vague(out S)
/*@ requires true : {}* @*/
/*@ ensures true : {}* . {S} @*/
{ yield; emit S; }

module timer(var d, in Tick, out S)
/*@ requires d > 10 : {}* . {Prep} @*/
/*@ ensures t < d : ({} . {S})#t @*/
{ abort count(d, Tick) { yield; emit S; } }

module forever(out S)
/*@ requires true : {}* @*/
/*@ ensures true : {S}* @*/
{ loop { emit S; yield; } }

module listener(out S, out T)
/*@ requires true : {}* @*/
/*@ ensures true : {!S, !T} @*/
{ present S { emit T; } }
