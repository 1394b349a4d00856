//! A shop of tokio actors: clients order from a shop, which reserves goods at a store, which tells
//! the shop when it runs low. Its three faulty twins are what such programs ship.
//!
//!     cargo run -p protoll-monitor --example actors
//!     cargo run --release -p protoll-monitor --example actors -- 10000000   # so many messages

use protoll_monitor::{Error, Message, Protocol, Receiver, ReplySender, Sender, Session};
use std::time::Duration;
use tokio::time::{interval, timeout};

const PROTOCOL: &str = "causal protocol main(clients) {
    par {
        par i in 0..clients { each { client[i] -> shop: Order; shop -> client[i]: u64; } }
    } and {
        each { shop -> store: Reserve; store -> shop: u64; }
    } and {
        stream shop -> store: Restock;
    } and {
        stream store -> shop: Low;
    } and {
        each { store -> shop: Price; shop -> store: u32; }
    }
}";
const CLIENTS: u64 = 4;
const ROOM: usize = 8;

/// Which twin to run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// The correct program.
    None,
    /// The shop forgets to answer one order.
    DroppedReply,
    /// The shop and the store each wait for room in the other's mailbox.
    FullMailboxes,
    /// The store calls the shop while the shop is calling the store.
    CallBack,
    /// The same, but the store gives up after a while.
    CallBackWithin(Duration),
}

#[derive(Message)]
enum ToShop {
    Order(u64, ReplySender<u64>),
    Price(ReplySender<u32>),
    Low,
}

#[derive(Message)]
enum ToStore {
    Reserve(u64, ReplySender<u64>),
    Restock,
}

type Failure = Box<dyn std::error::Error + Send + Sync>;

async fn client(shop: Sender<ToShop>, orders: u64) -> Result<u64, Failure> {
    let mut served = 0;
    for item in 0..orders {
        let (reply, answer) = shop.reply_channel();
        shop.send_async(ToShop::Order(item, reply)).await?;
        // Now and then a client loses patience at once. The late answer is no fault.
        tokio::select! {
            biased;
            () = async {}, if item % 64 == 63 => {}
            answer = answer => served += u64::from(answer? == item),
        }
    }
    Ok(served)
}

async fn shop(
    inbox: Receiver<ToShop>,
    store: Sender<ToStore>,
    orders: u64,
    fault: Fault,
) -> Result<Receiver<ToShop>, Failure> {
    let (mut restock, mut left) = (interval(Duration::from_millis(5)), orders);
    while left > 0 {
        let message = tokio::select! {
            message = inbox.recv_async() => message?,
            _ = restock.tick() => {
                store.send_async(ToStore::Restock).await?;
                continue;
            }
        };
        match message {
            ToShop::Order(item, answer) => {
                left -= 1;
                if fault == Fault::FullMailboxes {
                    for _ in 0..4 * ROOM {
                        store.send_async(ToStore::Restock).await?;
                    }
                }
                let (reply, reserved) = store.reply_channel();
                store.send_async(ToStore::Reserve(item, reply)).await?;
                let reserved = reserved.await?;
                if fault != Fault::DroppedReply || item != 7 {
                    let _ = answer.send(reserved);
                }
            }
            ToShop::Price(answer) => _ = answer.send(100),
            ToShop::Low => {}
        }
    }
    Ok(inbox)
}

async fn store(
    inbox: Receiver<ToStore>,
    shop: Sender<ToShop>,
    mut fault: Fault,
) -> Result<(), Failure> {
    while let Ok(message) = inbox.recv_async().await {
        match message {
            ToStore::Reserve(item, answer) => {
                if matches!(fault, Fault::CallBack | Fault::CallBackWithin(_)) {
                    let (reply, price) = shop.reply_channel();
                    shop.send_async(ToShop::Price(reply)).await?;
                    match std::mem::replace(&mut fault, Fault::None) {
                        Fault::CallBackWithin(patience) => _ = timeout(patience, price).await,
                        _ => _ = price.await?,
                    }
                }
                answer.send(item)?;
            }
            ToStore::Restock if fault == Fault::FullMailboxes => {
                shop.send_async(ToShop::Low).await?
            }
            // The store must never wait for the shop, which may be waiting for it.
            ToStore::Restock => _ = shop.try_send(ToShop::Low),
        }
    }
    Ok(())
}

/// Has each client place so many `orders`, and gives how many it saw served. The monitor's reports
/// go to `report` as they come. A deadlocked twin never returns.
pub async fn run(
    orders: u64,
    fault: Fault,
    report: impl Fn(&Error) + Send + Sync + 'static,
) -> Result<u64, Failure> {
    let protocol = Protocol::parse_named("actors.protocol", PROTOCOL)?;
    let builder = Session::builder(&protocol).param("clients", CLIENTS);
    let session = builder.detect_deadlocks().on_error(report).build()?;
    let (to_shop, shop_inbox) = session.mailbox("shop", ROOM)?;
    let (to_store, store_inbox) = session.mailbox("store", ROOM)?;

    let shop = tokio::spawn(shop(shop_inbox, to_store.sender("shop")?, CLIENTS * orders, fault));
    let store = tokio::spawn(store(store_inbox, to_shop.sender("store")?, fault));
    let mut clients = tokio::task::JoinSet::new();
    for index in 0..CLIENTS {
        clients.spawn(client(to_shop.sender(&format!("client[{index}]"))?, orders));
    }
    drop((to_shop, to_store));

    let mut served = 0;
    while let Some(count) = clients.join_next().await {
        served += count??;
    }
    let unread = shop.await??;
    store.await??;
    while unread.recv_async().await.is_ok() {}
    session.finish()?;
    Ok(served)
}

/// The process's peak memory, where the system tells it.
fn peak_memory() -> Option<String> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    Some(status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?.trim().to_owned())
}

#[tokio::main]
async fn main() -> Result<(), Failure> {
    let messages: u64 = std::env::args().nth(1).map_or(Ok(16_000), |count| count.parse())?;
    for messages in [messages / 10, messages] {
        let served = run(messages / CLIENTS / 4, Fault::None, |error| eprintln!("{error}")).await?;
        let memory = peak_memory().map(|peak| format!(", peak memory {peak}")).unwrap_or_default();
        println!("{messages} messages: {served} orders served{memory}");
    }
    for fault in [Fault::DroppedReply, Fault::FullMailboxes, Fault::CallBack] {
        let (reports, mut heard) = tokio::sync::mpsc::unbounded_channel();
        let twin = tokio::spawn(run(100, fault, move |error| _ = reports.send(error.clone())));
        println!(
            "\nWith the fault {fault:?}:\n{}",
            heard.recv().await.ok_or("nothing was reported")?
        );
        twin.abort();
    }
    Ok(())
}
