//! `select!`, on top of [`Select`](crate::Select).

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
    ($($arms:tt)*) => { $crate::__select!(@arms new [] [] $($arms)*) };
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
    ($($arms:tt)*) => { $crate::__select!(@arms new_biased [] [] $($arms)*) };
}

/// Gathers the arms one by one. Each gets an `end` and an `index` of its own, by hygiene.
#[doc(hidden)]
#[macro_export]
macro_rules! __select {
    (@arms $new:ident $arms:tt $default:tt $kind:ident $(($($args:tt)*))? $(-> $result:pat)? => $body:block , $($rest:tt)*) => {
        $crate::__select!(@add $new $arms $default $kind ($($($args)*)?) ($($result)?) ($body) $($rest)*)
    };
    (@arms $new:ident $arms:tt $default:tt $kind:ident $(($($args:tt)*))? $(-> $result:pat)? => $body:block $($rest:tt)*) => {
        $crate::__select!(@add $new $arms $default $kind ($($($args)*)?) ($($result)?) ($body) $($rest)*)
    };
    (@arms $new:ident $arms:tt $default:tt $kind:ident $(($($args:tt)*))? $(-> $result:pat)? => $body:expr $(, $($rest:tt)*)?) => {
        $crate::__select!(@add $new $arms $default $kind ($($($args)*)?) ($($result)?) ($body) $($($rest)*)?)
    };
    (@arms $new:ident [$(($kind:ident $end:ident $index:ident ($of:expr) ($($message:expr)?) ($result:pat) ($body:expr)))*] $default:tt) => {{
        $(let $end = &$of;)*
        #[allow(unused_mut)]
        let mut select = $crate::Select::$new();
        $(let $index = select.$kind($end);)*
        match $crate::__select!(@wait select $default) {
            $(::core::option::Option::Some(operation) if operation.index() == $index => {
                let $result = operation.$kind($end $(, $message)?);
                $body
            })*
            _ => $crate::__select!(@otherwise $default),
        }
    }};
    (@add $new:ident [$($arms:tt)*] $default:tt recv ($of:expr $(,)?) $result:tt $body:tt $($rest:tt)*) => {
        $crate::__select!(@arms $new [$($arms)* (recv end index ($of) () $result $body)] $default $($rest)*)
    };
    (@add $new:ident [$($arms:tt)*] $default:tt send ($of:expr, $message:expr $(,)?) $result:tt $body:tt $($rest:tt)*) => {
        $crate::__select!(@arms $new [$($arms)* (send end index ($of) ($message) $result $body)] $default $($rest)*)
    };
    (@add $new:ident $arms:tt [] default $timeout:tt () $body:tt $($rest:tt)*) => {
        $crate::__select!(@arms $new $arms [$timeout $body] $($rest)*)
    };
    (@wait $select:ident []) => { ::core::option::Option::Some($select.select()) };
    (@wait $select:ident [() $body:tt]) => { $select.try_select().ok() };
    (@wait $select:ident [($timeout:expr $(,)?) $body:tt]) => { $select.select_timeout($timeout).ok() };
    (@otherwise []) => { ::core::unreachable!("an arm was selected") };
    (@otherwise [$timeout:tt ($body:expr)]) => { $body };
}
