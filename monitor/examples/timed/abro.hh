// Berry's ABRO: emit O once both A and B have come, and start again at each R.
//
//     protoll verify abro.hh

module abro(in A, in B, in R, out O)
/*@ requires true : emp @*/
// O never comes twice without an R between. The abort is weak, so that R may be in the first O's instant.
/*@ ensures true : ({!O} + {O, R} + {O} . {!O}* . {!O, R})* . (emp + {O} . {!O}*) @*/
// The first O comes only after an A and a B.
/*@ ensures true : {!O}* + ({!O}* . {!O, A} . {!O}* . {O} . {}*) @*/
/*@ ensures true : {!O}* + ({!O}* . {!O, B} . {!O}* . {O} . {}*) @*/
{
  loop {
    abort R {
      fork { await A; } par { await B; }
      emit O;
      loop { yield; }
    }
  }
}
