"""What differs between the SDKs."""
