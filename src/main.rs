fn main() -> std::process::ExitCode {
    evaps::main()
}
