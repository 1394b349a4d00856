//! A master hands each worker a number to square, round after round, and adds up the answers.
//!
//! With `--faulty`, the master skips the last worker's answer, and so starts a round while the one
//! before is unfinished. Unchecked, that would silently give a wrong sum.

use protoll_monitor::{Message, Protocol, Receiver, Sender, Session};
use std::thread;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

const WORKERS: usize = 4;
const ROUNDS: usize = 5;

#[derive(Message)]
struct Task(u64);
#[derive(Message)]
struct Answer(u64);

fn worker(tasks: Receiver<Task>, answers: Sender<Answer>) -> Result<()> {
    for Task(number) in &tasks {
        answers.send(Answer(number * number))?;
    }
    // Only now: closing straight after the last answer would race with the master's receives.
    Ok(answers.close()?)
}

fn master(tasks: Vec<Sender<Task>>, answers: &[Receiver<Answer>], faulty: bool) -> Result<u64> {
    let awaited = if faulty { &answers[..WORKERS - 1] } else { answers };
    let (mut numbers, mut sum) = (1.., 0);
    for _ in 0..ROUNDS {
        for (worker, number) in tasks.iter().zip(&mut numbers) {
            worker.send(Task(number))?;
        }
        for worker in awaited {
            sum += worker.recv()?.0;
        }
    }
    for worker in &tasks {
        worker.close()?;
    }
    Ok(sum)
}

pub(crate) fn run(faulty: bool) -> Result<u64> {
    let protocol = Protocol::parse_named("star.protocol", include_str!("protocols/star.protocol"))?;
    let session = Session::builder(&protocol).param("k", WORKERS).build()?;
    let sum = thread::scope(|scope| {
        let (mut tasks, mut answers) = (Vec::new(), Vec::new());
        for name in (0..WORKERS).map(|i| format!("worker[{i}]")) {
            let (task_tx, task_rx) = session.channel("master", &name, 1)?;
            let (answer_tx, answer_rx) = session.channel(&name, "master", 1)?;
            scope.spawn(|| worker(task_rx, answer_tx));
            tasks.push(task_tx);
            answers.push(answer_rx);
        }
        master(tasks, &answers, faulty)
    });
    session.finish()?;
    sum
}

fn main() -> Result<()> {
    println!(
        "the squares add up to {}",
        run(std::env::args().any(|argument| argument == "--faulty"))?
    );
    Ok(())
}
