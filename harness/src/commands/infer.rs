//! `protoll infer`.

use crate::io::Exit;
use anyhow::{Result, bail};

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args) -> Result<Exit> {
    bail!("`infer` is not built yet")
}
