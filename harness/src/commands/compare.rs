//! `protoll compare`.

use crate::io::Exit;
use anyhow::{Result, bail};

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args) -> Result<Exit> {
    bail!("`compare` is not built yet")
}
