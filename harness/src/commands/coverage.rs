//! `protoll coverage`.

use crate::io::Exit;
use anyhow::{Result, bail};

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args) -> Result<Exit> {
    bail!("`coverage` is not built yet")
}
