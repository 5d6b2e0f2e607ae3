//! The cryptography of every TLS connection.

use std::sync::Arc;

use rustls::crypto::{CryptoProvider, ring};

/// Ring's algorithms, which this also makes the default for libraries that build their own TLS settings.
pub fn crypto_provider() -> Arc<CryptoProvider> {
    use ring::kx_group::{SECP256R1, SECP384R1, X25519};
    #[expect(deprecated, reason = "ring is the workspace's provider, though it has no post-quantum key exchange")]
    // A handshake offers a key for the first group. The library's choice, P-384, costs many times the CPU on both sides.
    let provider = CryptoProvider { kx_groups: vec![X25519, SECP256R1, SECP384R1], ..ring::default_provider() };
    // Fails only if it is installed already.
    let _ = provider.clone().install_default();
    provider.into()
}
