//! `protoll infer`: prints the MiGo type of a Go program.

use super::verify::{Limits, is_go};
use crate::io::{self, Exit};
use anyhow::{Result, ensure};
use protoll_verify::go::{Package, Sources};
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Args {
    /// A .go file, or a package's folder
    file: PathBuf,
    /// Start from this function [default: main, or else the only test]
    #[arg(long, value_name = "FUNCTION")]
    entry: Option<String>,
    #[command(flatten)]
    limits: Limits,
}

pub fn run(args: Args) -> Result<Exit> {
    let name = args.file.display();
    ensure!(is_go(&args.file), "{name} is not Go source; expected a .go file or a folder");
    let package = Package::parse(Sources::read(&args.file)?, args.entry.as_deref())?;
    let tests: Vec<&str> = package.entries().collect();
    ensure!(
        tests.len() == 1,
        "{name} has {} tests, and a type has one start; choose one, as in --entry {}",
        tests.len(),
        tests[0]
    );
    match package.infer(&args.limits.options()) {
        Ok(text) => io::print(text.trim_end()).map(|()| Exit::Fine),
        Err(refusal) => {
            io::note(refusal);
            Ok(Exit::NoAnswer)
        }
    }
}
