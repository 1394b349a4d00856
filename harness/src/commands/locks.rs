//! `protoll locks`.

use crate::io::Exit;
use anyhow::{Result, bail};

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args) -> Result<Exit> {
    bail!("`locks` is not built yet")
}
