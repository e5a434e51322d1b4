//! Fanwire's YAML files: types and validation.
