// The cooking program of Song and Chin: prepare, cook within three seconds, then say that it is ready.
//
//     protoll verify cooking.hh

hiphop module main(out Prep, in Tick, out Ready, out Go, out Cook)
/*@ requires true : emp @*/
/*@ ensures t < 3000 : ({Prep} . {Cook})#t . {Ready} . {Go} @*/
{
  fork {
    await Ready;
    emit Go;
  } par {
    emit Prep;
    async Ready { run cook(3000, Tick, Cook); }
  }
}

// `Prep` is not declared here, so it is the caller's.
hiphop module cook(var d, in Tick, out Cook)
/*@ requires d > 2000 : {}* . {Prep} @*/
/*@ ensures t < d : ({} . {Cook})#t @*/
{
  abort count(d, Tick) {
    yield;
    emit Cook;
  }
}
