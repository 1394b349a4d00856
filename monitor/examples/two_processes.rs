//! A server and a client in two processes talk over loopback TCP, and each checks its own role.
//!
//! With `--faulty`, the client says goodbye while an answer is still owed. Its own check keeps that
//! message off the wire, and the server's finds that the run was left unfinished.

use protoll_monitor::{Message, Protocol, Role, Session};
use serde::{Deserialize, Serialize};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::process::Command;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// The server starts the client with this variable set.
pub(crate) const PORT: &str = "TWO_PROCESSES_PORT";
const DIVISORS: [u64; 3] = [2, 0, 5];

#[derive(Debug, Message, Serialize, Deserialize)]
enum Wire {
    Hello,
    Welcome,
    Divide { id: usize, dividend: u64, divisor: u64 },
    Quotient { id: usize, value: u64 },
    Failure { id: usize, why: String },
    Bye,
}

/// A socket that carries a line of JSON for each message. All the checking is in its two methods.
struct Connection {
    socket: BufReader<TcpStream>,
    role: Role,
    peer: &'static str,
}

impl Connection {
    fn send(&mut self, message: &Wire) -> Result<()> {
        self.role.sends(self.peer, message)?;
        let line = serde_json::to_string(message)? + "\n";
        Ok(self.socket.get_mut().write_all(line.as_bytes())?)
    }

    fn receive(&mut self) -> Result<Wire> {
        let line = self.socket.by_ref().lines().next().ok_or("the peer has gone")??;
        let message = serde_json::from_str(&line)?;
        self.role.received(self.peer, &message)?;
        Ok(message)
    }
}

/// Has `talk` play one role over `socket`, in a session of its own.
fn play(
    [role, peer]: [&'static str; 2],
    socket: TcpStream,
    talk: impl FnOnce(Connection) -> Result<()>,
) -> Result<()> {
    let text = include_str!("protocols/request_server.protocol");
    let protocol = Protocol::parse_named("request_server.protocol", text)?;
    let session = Session::builder(&protocol).plays([role]).build()?;
    let talked =
        talk(Connection { socket: BufReader::new(socket), role: session.role(role)?, peer });
    session.finish()?;
    talked
}

pub(crate) fn client(port: &str, faulty: bool) -> Result<()> {
    let socket = TcpStream::connect((Ipv4Addr::LOCALHOST, port.parse()?))?;
    play(["client", "server"], socket, |mut server| {
        server.send(&Wire::Hello)?;
        server.receive()?;
        for (id, divisor) in DIVISORS.into_iter().enumerate() {
            server.send(&Wire::Divide { id, dividend: 60, divisor })?;
        }
        for _ in usize::from(faulty)..DIVISORS.len() {
            println!("{:?}", server.receive()?);
        }
        server.send(&Wire::Bye)
    })
}

/// Starts `client`, and serves it.
pub(crate) fn server(mut client: Command) -> Result<()> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let mut child = client.env(PORT, listener.local_addr()?.port().to_string()).spawn()?;
    let served = play(["server", "client"], listener.accept()?.0, |mut client| {
        loop {
            let answer = match client.receive()? {
                Wire::Hello => Wire::Welcome,
                Wire::Divide { id, dividend, divisor } => match dividend.checked_div(divisor) {
                    Some(value) => Wire::Quotient { id, value },
                    None => Wire::Failure { id, why: "division by zero".into() },
                },
                _ => return Ok(()),
            };
            client.send(&answer)?;
        }
    });
    let status = child.wait()?;
    served?;
    if status.success() { Ok(()) } else { Err("the client failed".into()) }
}

fn main() -> Result<()> {
    if let Ok(port) = std::env::var(PORT) {
        return client(&port, std::env::args().any(|argument| argument == "--faulty"));
    }
    let mut client = Command::new(std::env::current_exe()?);
    client.args(std::env::args().skip(1));
    server(client)
}
