// A broken promise chain: the second step resolves `Fetched` again instead of `Parsed`, so the third
// waits for ever. Verification fails, although no run contradicts the `ensures` clause.
//
//     protoll verify broken_chain.hh

module page(out Fetched, out Parsed, out Shown)
/*@ requires true : emp @*/
/*@ ensures true : {}* . {Shown} @*/
{
  fork {
    async Fetched { yield; }
  } par {
    await Fetched;
    async Fetched { yield; }
  } par {
    await Parsed;
    emit Shown;
  }
}
