"""Recording and guarding LangGraph apps. Import these from `latticework.langgraph`."""
