fn main() {
    // A loader may open the core directly and close it again, while its threads live on.
    println!("cargo::rustc-link-arg-cdylib=-Wl,-z,nodelete");
    // The kernel cache tells builds apart by this.
    println!("cargo::rustc-link-arg-cdylib=-Wl,--build-id");
}
