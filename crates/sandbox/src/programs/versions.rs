//! The versions of Kubernetes and Helm that can be installed.

/// A minor version of Kubernetes that tranche supports.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Kubernetes {
    /// Kubernetes 1.32.
    V1_32,
    /// Kubernetes 1.33.
    V1_33,
    /// Kubernetes 1.34.
    V1_34,
}

impl Kubernetes {
    /// The oldest version that tranche supports.
    pub const OLDEST: Self = Self::V1_32;
    /// The newest version that tranche is tested on, which a sandbox installs unless it is asked for another.
    pub const NEWEST: Self = Self::V1_34;

    /// Its number, such as `1.32`.
    pub fn minor(self) -> &'static str {
        match self {
            Self::V1_32 => "1.32",
            Self::V1_33 => "1.33",
            Self::V1_34 => "1.34",
        }
    }

    /// The official release that is downloaded when conda-forge cannot be used.
    pub(super) fn release(self) -> &'static str {
        match self {
            Self::V1_32 => "v1.32.3",
            Self::V1_33 => "v1.33.4",
            Self::V1_34 => "v1.34.3",
        }
    }
}

/// A major version of Helm that the chart supports.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Helm {
    /// Helm 3, from 3.17.
    V3,
    /// Helm 4.
    V4,
}

impl Helm {
    /// Its number.
    pub fn major(self) -> u8 {
        match self {
            Self::V3 => 3,
            Self::V4 => 4,
        }
    }

    /// The official release that is downloaded when conda-forge cannot be used.
    pub(super) fn release(self) -> &'static str {
        match self {
            Self::V3 => "v3.19.0",
            Self::V4 => "v4.2.0",
        }
    }
}
