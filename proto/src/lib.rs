//! The gRPC contracts between Argosy's services.
