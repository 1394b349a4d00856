//! The `protoll` command.

fn main() -> std::process::ExitCode {
    protoll::main()
}
