//! Two tellers move money between two accounts, in opposite directions. Each locks both accounts,
//! the lower number first.
//!
//! With `--faulty` each locks the paying account first. That seldom deadlocks, but the checker
//! reports it on every run.

use protoll_monitor::property::lock_order::LockOrderMonitor;
use protoll_monitor::sync::Mutex;
use protoll_monitor::{Error, Session};
use std::thread;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

fn transfer(
    accounts: &[Mutex<i64>],
    (from, to): (usize, usize),
    amount: i64,
    faulty: bool,
) -> std::result::Result<(), Error> {
    let (first, second) = if faulty || from < to { (from, to) } else { (to, from) };
    let mut outer = accounts[first].checked_lock()?.expect("no teller panics");
    let mut inner = accounts[second].checked_lock()?.expect("no teller panics");
    let change = if first == from { -amount } else { amount };
    *outer += change;
    *inner -= change;
    Ok(())
}

pub(crate) fn run(faulty: bool) -> Result<[i64; 2]> {
    let session = Session::unchecked().inline(LockOrderMonitor::new()).build()?;
    let accounts = ["savings", "current"].map(|name| Mutex::new(&session, name, 100));
    thread::scope(|scope| {
        let teller = |name, route, amount| {
            let accounts = &accounts;
            session
                .thread(name)
                .spawn_scoped(scope, move || transfer(accounts, route, amount, faulty))
        };
        for teller in [teller("alice", (0, 1), 30)?, teller("bob", (1, 0), 5)?] {
            teller.join().expect("no teller panics")?;
        }
        session.finish()
    })?;
    Ok(accounts.map(|account| account.into_inner().expect("no teller panics")))
}

fn main() -> Result<()> {
    println!("the balances are {:?}", run(std::env::args().any(|flag| flag == "--faulty"))?);
    Ok(())
}
