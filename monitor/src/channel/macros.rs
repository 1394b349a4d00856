//! `select!`.

/// Waits for one of several sends and receives, as crossbeam's `select!` does.
///
/// An arm is `recv(receiver) -> result => body` or `send(sender, message) -> result => body`. One
/// more may be `default => body` or `default(timeout) => body`. A message is evaluated only if its
/// arm is chosen.
///
/// ```
/// use protoll_monitor::{Session, select};
///
/// let session = Session::unchecked().build()?;
/// let (_jobs_tx, jobs) = session.channel::<u32>("boss", "worker", 1)?;
/// let (results, results_rx) = session.channel("worker", "boss", 1)?;
/// select! {
///     recv(jobs) -> job => panic!("no job was sent: {job:?}"),
///     send(results, 42) -> sent => sent?,
///     default(std::time::Duration::from_secs(1)) => panic!("there is room"),
/// }
/// assert_eq!(results_rx.recv()?, 42);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[macro_export]
macro_rules! select {
    ($($arms:tt)*) => { $crate::__select!(@arms false [] [] $($arms)*) };
}

/// As [`select!`], but of the arms that are ready it takes the first.
///
/// ```
/// let session = protoll_monitor::Session::unchecked().build()?;
/// let (urgent, routine) = (session.unbounded("a", "c")?, session.unbounded("b", "c")?);
/// routine.0.send(1)?;
/// urgent.0.send(2)?;
/// let first = protoll_monitor::select_biased! { recv(urgent.1) -> n => n?, recv(routine.1) -> n => n? };
/// assert_eq!(first, 2);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[macro_export]
macro_rules! select_biased {
    ($($arms:tt)*) => { $crate::__select!(@arms true [] [] $($arms)*) };
}

/// Gathers the arms one by one. Each gets an `end` and an `index` of its own, by hygiene.
#[doc(hidden)]
#[macro_export]
macro_rules! __select {
    (@arms $biased:tt $arms:tt $default:tt $kind:ident $(($($args:tt)*))? $(-> $result:pat)? => $body:block , $($rest:tt)*) => {
        $crate::__select!(@add $biased $arms $default $kind ($($($args)*)?) ($($result)?) ($body) $($rest)*)
    };
    (@arms $biased:tt $arms:tt $default:tt $kind:ident $(($($args:tt)*))? $(-> $result:pat)? => $body:block $($rest:tt)*) => {
        $crate::__select!(@add $biased $arms $default $kind ($($($args)*)?) ($($result)?) ($body) $($rest)*)
    };
    (@arms $biased:tt $arms:tt $default:tt $kind:ident $(($($args:tt)*))? $(-> $result:pat)? => $body:expr $(, $($rest:tt)*)?) => {
        $crate::__select!(@add $biased $arms $default $kind ($($($args)*)?) ($($result)?) ($body) $($($rest)*)?)
    };
    (@arms $biased:tt [$(($kind:ident $end:ident $index:ident ($of:expr) ($($message:expr)?) ($result:pat) ($body:expr)))*] $default:tt) => {{
        // A `match` keeps temporaries alive, as in `recv(maybe.unwrap_or(&never()))`.
        match ($(&$of,)*) {
            ($($end,)*) => {
                let _count = 0usize;
                $(let ($index, _count) = (_count, _count + 1);)*
                let arms = [$($crate::__arms::$kind($end, $index)),*];
                let chosen = $crate::__arms::select(arms, $biased, $crate::__select!(@patience $default));
                let index = chosen.as_ref().map($crate::SelectedOperation::index);
                // Every branch uses `chosen` up, so that a body may move or assign the ends.
                $(if index == ::core::option::Option::Some($index) {
                    let $result = chosen.unwrap().$kind($end $(, $message)?);
                    $body
                } else)* {
                    ::core::mem::drop((chosen, index));
                    $crate::__select!(@otherwise $default)
                }
            }
        }
    }};
    (@add $biased:tt [$($arms:tt)*] $default:tt recv ($of:expr $(,)?) $result:tt $body:tt $($rest:tt)*) => {
        $crate::__select!(@arms $biased [$($arms)* (recv end index ($of) () $result $body)] $default $($rest)*)
    };
    (@add $biased:tt [$($arms:tt)*] $default:tt send ($of:expr, $message:expr $(,)?) $result:tt $body:tt $($rest:tt)*) => {
        $crate::__select!(@arms $biased [$($arms)* (send end index ($of) ($message) $result $body)] $default $($rest)*)
    };
    (@add $biased:tt $arms:tt [] default $timeout:tt () $body:tt $($rest:tt)*) => {
        $crate::__select!(@arms $biased $arms [$timeout $body] $($rest)*)
    };
    (@patience []) => { ::core::option::Option::None };
    (@patience [() $body:tt]) => { ::core::option::Option::Some(::core::option::Option::None) };
    (@patience [($timeout:expr $(,)?) $body:tt]) => { ::core::option::Option::Some(::core::option::Option::Some($timeout)) };
    (@otherwise []) => { ::core::unreachable!("an arm was selected") };
    (@otherwise [$timeout:tt ($body:expr)]) => { $body };
}
