//! The `putpatch` binary.

fn main() -> std::process::ExitCode {
    putpatch::cli::main()
}
