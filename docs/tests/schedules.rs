//! What `schedules.md` says of `shuttle`. It is here so that the library's own tests need not build that crate.

use protoll_monitor::{Protocol, Session};
use shuttle::future::{block_on, spawn};
use shuttle::scheduler::{
    DfsScheduler, RandomScheduler, Scheduler, UncontrolledNondeterminismCheckScheduler,
};
use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

/// Runs `program` under every schedule that `scheduler` gives, and collects what each run returns.
fn outcomes<T: Send + 'static>(
    scheduler: impl Scheduler + 'static,
    (body, yields): (&str, bool),
    program: impl AsyncFn(&Session) -> T + Send + Sync + 'static,
) -> Vec<T> {
    let protocol = Protocol::parse(&format!("causal protocol main {{ {body} }}")).unwrap();
    let all = Arc::new(Mutex::new(Vec::new()));
    let own = all.clone();
    shuttle::Runner::new(scheduler, shuttle::Config::new()).run(move || {
        let builder = Session::builder(&protocol);
        let builder = if yields { builder.yield_at_every_call() } else { builder };
        let outcome = block_on(program(&builder.build().unwrap()));
        own.lock().unwrap().push(outcome);
    });
    std::mem::take(&mut all.lock().unwrap())
}

/// The boss flushes the sink after one job. If it `waits` for the worker, the row comes first.
async fn pipeline(session: &Session, waits: bool) -> Option<String> {
    let (jobs, inbox) = session.channel("boss", "worker", 1).unwrap();
    let (mailbox, sink) = session.mailbox("sink", 2).unwrap();
    let [rows, flushes] = ["worker", "boss"].map(|role| mailbox.sender(role).unwrap());
    let worker = spawn(async move {
        if let Ok(job) = inbox.recv_async().await {
            let _ = rows.send_async(job).await;
        }
    });
    jobs.send_async(1).await.unwrap();
    let worker = if waits { worker.await.ok().and(None) } else { Some(worker) };
    let _ = (flushes.send_async(2).await, sink.recv_async().await, sink.recv_async().await);
    if let Some(worker) = worker {
        worker.await.unwrap();
    }
    session.finish().err().map(|error| error.to_string())
}

#[test]
fn shuttle_finds_a_race_and_none_in_its_twin() {
    let body = ("boss -> worker: i32; worker -> sink: i32; boss -> sink: i32;", true);
    let random = RandomScheduler::new_from_seed(1, 1000);
    let scheduler = UncontrolledNondeterminismCheckScheduler::new(random);
    let runs = outcomes(scheduler, body, async |session| pipeline(session, false).await);
    let reports: Vec<_> = runs.iter().flatten().collect();
    println!("caught in {} of {} runs", reports.len(), runs.len());
    assert!(!reports.is_empty() && reports.len() < runs.len());
    assert!(reports.iter().all(|report| report.contains("sink may not receive i32 from boss")));

    let every = DfsScheduler::new(None, false);
    let runs = outcomes(every, body, async |session| pipeline(session, true).await);
    assert!(runs.len() > 1 && runs.iter().all(Option::is_none), "{runs:?}");
}

#[test]
fn only_a_session_that_yields_has_every_order_of_its_sends_tried() {
    let orders = |yields| {
        let body = "par { repeat { a -> sink: char; } } and { repeat { b -> sink: char; } }";
        let runs = outcomes(DfsScheduler::new(None, false), (body, yields), async |session| {
            let (mailbox, sink) = session.mailbox("sink", 4).unwrap();
            let send_twice = async |tx: protoll_monitor::Sender<char>, name| {
                tx.send_async(name).await.unwrap();
                tx.send_async(name).await.unwrap();
            };
            let other = spawn(send_twice(mailbox.sender("b").unwrap(), 'b'));
            send_twice(mailbox.sender("a").unwrap(), 'a').await;
            other.await.unwrap();
            sink.try_iter().collect::<String>()
        });
        runs.into_iter().collect::<BTreeSet<_>>().len()
    };
    assert_eq!(orders(true), 6);
    assert!(orders(false) < 6);
}
