//! The resource types of tranche, their schemas and validation rules.
