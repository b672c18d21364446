"""What the fleet server and the station service share to speak HTTP."""
