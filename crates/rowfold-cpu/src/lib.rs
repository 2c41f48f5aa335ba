//! Rowfold's CPU back end
