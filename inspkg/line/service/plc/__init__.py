"""The service for PLCs, over OPC UA. It needs the extra `opcua`."""
