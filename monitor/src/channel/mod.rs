//! Sessions and endpoints.
