//! An HTTP service that a resource names, and the Secret that goes with it.

use serde::{Deserialize, Serialize};

use crate::text::Text;
use crate::time::Duration;

/// One value of a Secret in the state namespace.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct SecretKey {
    pub name: Text,
    pub key: Text,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Webhook {
    pub url: Text,
    #[serde(skip)]
    pub timeout: Duration,
    /// The certificates to trust in the place of the system's, in DER.
    #[serde(skip)]
    pub roots: Option<Vec<Vec<u8>>>,
    #[serde(skip)]
    pub token: Option<SecretKey>,
}
