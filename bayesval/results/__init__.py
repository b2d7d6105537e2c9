"""What results share: the uncertain number, the verdict, saving and loading."""
